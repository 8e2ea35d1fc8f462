# SPDX-License-Identifier: BSD-3-Clause
# Cases for the analysis: a state, some code, and what must be known afterwards.
#
# A register is "rN KIND MIN..MAX", with signed bounds. For a pointer these bound its offset, and
# "size N" adds that N bytes are known to exist from it on. A value belongs to a map whose values
# have 64 bytes. A jump to 1f leaves the case, so `after` holds for the path that falls through.
# `after` may also name an access as "proven" or "guarded", or say "unreachable" or "refused: WHY".

# The padding is not zero, for which the assembler would want whole instructions.
.macro case name, before
	.asciz "\name"
	.asciz "\before"
	.balign 8, 1
.endm

.macro after state
	exit
1:	exit
	.asciz "\state"
	.balign 8, 1
.endm

# Numbers

case "a sum adds the bounds", "r1 number 1..10; r2 number 100..200"
	r1 += r2
after "r1 number 101..210; r2 number 100..200"

case "a difference may be negative", "r1 number 0..10; r2 number 3..4"
	r1 -= r2
after "r1 number -4..7"

case "a sum that may overflow is any number", "r1 number 0..9223372036854775807"
	r1 += 1
after "r1 number -9223372036854775808..9223372036854775807"

case "a mask and a shift give an IPv4 header's length", "r1 number -1000..1000"
	r1 &= 15
	r1 <<= 2
after "r1 number 0..60"

case "a 32-bit operation wraps, and clears the upper half", "r1 number 0..0"
	w1 += -1
after "r1 number 4294967295..4294967295"

case "two shifts extend the sign", "r1 number 4294967294..4294967295"
	r1 <<= 32
	r1 s>>= 32
after "r1 number -2..-1"

case "a division by zero gives zero", "r1 number 7..7; r2 number 0..0"
	r1 /= r2
after "r1 number 0..0"

case "a register must be written first", ""
	r1 = r2
after "refused: r2 is read before it is written"

# Branches and loops

case "an unsigned test rules out negative numbers", "r1 number -100..100"
	if r1 > 10 goto 1f
after "r1 number 0..10"

case "a signed test does not", "r1 number -100..100"
	if r1 s> 10 goto 1f
after "r1 number -100..10"

case "a test of a copy narrows the original", "r1 number 0..100"
	r2 = r1
	r2 += 5
	if r2 > 20 goto 1f
after "r1 number 0..15; r2 number 5..20"

case "a branch that is always taken", "r1 number 11..20"
	if r1 > 10 goto 1f
after "unreachable"

case "paths are joined where they meet", "r1 number 0..1; r2 number 3..3"
	if r1 == 0 goto +1
	r2 = 8
after "r2 number 3..8"

case "a counter ends at its limit", "r1 number 0..0"
2:	r1 += 1
	if r1 < 100 goto 2b
after "r1 number 100..100"

case "a counter that takes long steps meets its limit", "r1 number 0..0"
2:	r2 = r1
	r1 += 12
	if r1 != 600 goto 2b
after "r1 number 600..600; r2 number 588..588"

case "so does one of 32 bits that counts down", "r1 number 700..700"
2:	r2 = r1
	w1 += -7
	if w1 != 7 goto 2b
after "r2 number 14..14"

case "a counter may step over its limit", "r1 value 0..0 size 64; r2 number 0..0"
2:	r3 = r1
	r3 += r2
	r4 = *(u8 *)(r3 + 0)
	r2 += 6
	if r2 != 40 goto 2b
after "map value read guarded"

case "it may also start out of step", "r1 value 0..0 size 64; r2 number 0..1"
2:	r3 = r1
	r3 += r2
	r4 = *(u8 *)(r3 + 0)
	r2 += 6
	if r2 != 42 goto 2b
after "map value read guarded"

# Values that move together

case "a pointer stops where the counter does", "r1 value 0..0 size 64; r2 number 0..0"
2:	r3 = *(u32 *)(r1 + 12)
	r1 += 12
	r2 += 1
	if r2 != 5 goto 2b
after "map value read proven"

case "one byte further it needs a guard", "r1 value 0..0 size 64; r2 number 0..0"
2:	r3 = *(u32 *)(r1 + 13)
	r1 += 12
	r2 += 1
	if r2 != 5 goto 2b
after "map value read guarded"

case "and so it does with one more turn", "r1 value 0..0 size 64; r2 number 0..0"
2:	r3 = *(u32 *)(r1 + 12)
	r1 += 12
	r2 += 1
	if r2 != 6 goto 2b
after "map value read guarded"

case "the counter may count down, past a branch", "r1 value 0..0 size 64; r2 number 8..8; r4 number 0..9"
2:	if r4 == 3 goto +1
	r4 = *(u64 *)(r1 + 0)
	r1 += 8
	r2 += -1
	if r2 != 0 goto 2b
after "map value read proven"

case "a pointer that sometimes takes a second step is not tied to it", "r1 value 0..0 size 64; r2 number 8..8"
2:	r4 = *(u64 *)(r1 + 0)
	if r4 == 3 goto +1
	r1 += 8
	r1 += 8
	r2 += -1
	if r2 != 0 goto 2b
after "map value read guarded"

case "nor is one whose steps grow", "r1 value 0..0 size 64; r2 number 0..0"
2:	r4 = *(u8 *)(r1 + 0)
	r2 += 1
	r1 += r2
	if r2 != 20 goto 2b
after "map value read guarded"

case "a test of a number narrows its multiple", "r1 number 0..1000"
	r2 = r1
	r2 *= -3
	if r1 > 10 goto 1f
after "r2 number -30..0"

case "but not a multiple that may have wrapped around", "r1 number 0..2147483647"
	r2 = r1
	w2 <<= 2
	if r2 > 40 goto 1f
after "r1 number 0..2147483647"

case "nor the low half of a negative number", "r1 number -5..5"
	w2 = w1
	if r1 s> 2 goto 1f
after "r2 number 0..4294967295"

case "a copy that is shifted down again is the number's low half", "r1 number 0..1000"
	r2 = r1
	r1 <<= 32
	r3 = r1
	r3 >>= 32
	if r3 > 63 goto 1f
after "r2 number 0..63; r3 number 0..63; r1 number 0..4294967296000"

case "such a copy may take the sign", "r1 number 4294967294..4294967295"
	r1 <<= 32
	r3 = r1
	r3 s>>= 32
after "r3 number -2..-1; r1 number -8589934592..-4294967296"

case "a mask that keeps all bits keeps the link", "r1 number 0..1000"
	r2 = r1
	r2 &= 0xffff
	if r2 > 63 goto 1f
after "r1 number 0..63"

case "one that may not, does not", "r1 number 0..1000"
	r2 = r1
	r2 &= 0xff
	if r2 > 63 goto 1f
after "r1 number 0..1000"

# The packet

case "a test against the end proves a read", "r1 packet 0..0 size 0; r2 end 0..0"
	r3 = r1
	r3 += 14
	if r3 > r2 goto 1f
	r4 = *(u16 *)(r1 + 12)
after "r1 packet 0..0 size 14; r4 number 0..65535; packet read proven"

case "one byte more needs a guard", "r1 packet 0..0 size 0; r2 end 0..0"
	r3 = r1
	r3 += 14
	if r3 > r2 goto 1f
	r4 = *(u16 *)(r1 + 13)
after "r1 packet 0..0 size 15; packet read guarded"

case "a variable offset uses up known bytes", "r1 packet 0..0 size 74; r2 number 20..60"
	r1 += r2
after "r1 packet 20..60 size 14"

case "an address that is computed again has passed the test", "r1 packet 0..60 size 0; r2 end 0..0; r3 number 0..700"
	r4 = r3
	r4 <<= 1
	r5 = r1
	r5 += r4
	r5 += 8
	if r5 > r2 goto 1f
	r4 = r3
	r4 <<= 1
	r5 = r1
	r5 += r4
	r4 = *(u16 *)(r5 + 6)
after "r5 packet 0..1460 size 8; packet read proven"

case "but not with another factor", "r1 packet 0..0 size 0; r2 end 0..0; r3 number 0..700"
	r5 = r1
	r5 += r3
	r5 += 8
	if r5 > r2 goto 1f
	r3 <<= 1
	r1 += r3
	r4 = *(u8 *)(r1 + 0)
after "packet read guarded"

case "nor from another number in the same range", "r1 packet 0..0 size 0; r2 end 0..0; r3 number 0..700; r4 number 0..700"
	r5 = r1
	r5 += r3
	r5 += 8
	if r5 > r2 goto 1f
	r1 += r4
	r4 = *(u8 *)(r1 + 0)
after "packet read guarded"

case "nor if one path has changed the number", "r1 packet 0..0 size 0; r2 end 0..0; r3 number 0..700; r4 number 0..1"
	r5 = r1
	r5 += r3
	r5 += 8
	if r5 > r2 goto 1f
	if r4 == 0 goto +1
	r3 += 1
	r1 += r3
	r4 = *(u64 *)(r1 + 0)
after "packet read guarded"

case "nor after the packet has moved", "r6 context 0..0; r7 number 0..700; r1 packet 0..0 size 0; r2 end 0..0"
	r1 += r7
	r1 += 8
	if r1 > r2 goto 1f
	r1 = r6
	r2 = 4
	call 44
	r1 = *(u32 *)(r6 + 0)
	r1 += r7
	r4 = *(u8 *)(r1 + 0)
after "packet read guarded"

case "the packet's end bounds an offset that grows by what it reads", "r1 packet 0..0 size 0; r2 end 0..0; r3 number 54..54"
2:	r4 = r1
	r4 += r3
	r5 = r4
	r5 += 2
	if r5 > r2 goto +3
	r5 = *(u8 *)(r4 + 1)
	r3 += r5
	goto 2b
after "packet read proven"

case "nothing lies before the packet", "r1 packet 0..0 size 14"
	r2 = *(u8 *)(r1 - 1)
after "refused: offset -1 from a packet pointer is out of bounds"

case "moving the head ends packet pointers", "r1 context 0..0; r6 packet 0..0 size 14"
	r2 = 4
	call 44
	r3 = *(u8 *)(r6 + 0)
after "refused: a pointer that is no longer valid"

case "the context gives the packet", "r1 context 0..0"
	r2 = *(u32 *)(r1 + 4)
	r3 = *(u32 *)(r1 + 0)
after "r2 end 0..0; r3 packet 0..0 size 0"

# Map values

case "a test for NULL proves a read", "r1 value-or-null 0..0 size 64"
	if r1 == 0 goto 1f
	r2 = *(u64 *)(r1 + 56)
after "r1 value 0..0 size 64; map value read proven"

case "without the test, a guard makes it", "r1 value-or-null 0..0 size 64"
	r2 = *(u64 *)(r1 + 56)
after "r1 value 0..0 size 64; map value read guarded"

case "an index that fits", "r1 value 0..0 size 64; r2 number 0..63"
	r1 += r2
	*(u8 *)(r1 + 0) = r2
after "r1 value 0..63 size 1; map value write proven"

case "an index that may not fit", "r1 value 0..0 size 64; r2 number 0..64"
	r1 += r2
	*(u8 *)(r1 + 0) = r2
after "map value write guarded"

case "an index that never fits", "r1 value 0..0 size 64; r2 number 64..70"
	r1 += r2
	*(u8 *)(r1 + 0) = r2
after "refused: outside a map value of 64 bytes"

# The stack

case "a spilled pointer keeps what is known", "r1 packet 2..2 size 12"
	*(u64 *)(r10 - 8) = r1
	r2 = *(u64 *)(r10 - 8)
after "r2 packet 2..2 size 12; stack write proven; stack read proven"

case "a write over part of it leaves a number", "r1 packet 0..0 size 14; r2 number 0..0"
	*(u64 *)(r10 - 8) = r1
	*(u8 *)(r10 - 8) = r2
	r1 = *(u64 *)(r10 - 8)
	r2 = *(u8 *)(r1 + 0)
after "refused: the address is a number"

case "a narrow read takes its bytes of a slot", "r1 number 4660..4660"
	*(u64 *)(r10 - 8) = r1
	r2 = *(u8 *)(r10 - 7)
after "r2 number 18..18"

case "the stack has 512 bytes", "r1 number 0..0"
	*(u8 *)(r10 - 513) = r1
after "refused: 1 bytes at r10-513 are outside the stack"

# Pointers that are stored at one of several places

case "a whole slot holds the pointer or what it held", "r1 packet 14..14 size 20; r2 number 0..8"
	r3 = 0
	*(u64 *)(r10 - 16) = r3
	*(u64 *)(r10 - 8) = r3
	r2 &= 8
	r2 += r10
	*(u64 *)(r2 - 16) = r1
	r3 = *(u64 *)(r10 - 16)
	if r3 == 0 goto 1f
	r4 = *(u8 *)(r3 + 19)
after "r3 packet 14..14 size 20; packet read proven"

case "a store that may straddle two slots garbles them", "r1 packet 14..14 size 20; r2 number 0..8"
	r3 = 0
	*(u64 *)(r10 - 16) = r3
	*(u64 *)(r10 - 8) = r3
	r2 &= 12
	r2 += r10
	*(u64 *)(r2 - 16) = r1
	r3 = *(u64 *)(r10 - 16)
	if r3 == 0 goto 1f
	r4 = *(u8 *)(r3 + 19)
after "packet read guarded"
