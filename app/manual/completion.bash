# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash disable=SC2154
# Bash completion for xdpburst. The build appends two arrays:
#   _xdpburst_phrases   each command, with the words of its subcommands
#   _xdpburst_options   from "COMMAND --OPTION" to the choices, the value's name, or nothing

_xdpburst_offer() {
	mapfile -t COMPREPLY < <(compgen -W "$1" -- "$current" | sort -u)
}

_xdpburst_files() {
	compopt -o filenames 2>/dev/null
	mapfile -t COMPREPLY < <(compgen -f -- "$current")
}

_xdpburst_value() {
	case $1 in
	*'|'*) _xdpburst_offer "${1//|/ }" ;;
	*FILE* | *OBJ* | DIR | PATH) _xdpburst_files ;;
	IFACE) _xdpburst_offer "$(command ls /sys/class/net 2>/dev/null)" ;;
	esac
}

_xdpburst_option_names() {
	local key names=--help
	((COMP_CWORD > 1)) || names+=' --version'
	for key in "${!_xdpburst_options[@]}"; do
		[[ $key != "$command "* ]] || names+=" ${key#* }"
	done
	_xdpburst_offer "$names"
}

_xdpburst_operand() {
	local phrase words=
	for phrase in "${_xdpburst_phrases[@]}"; do
		[[ $phrase == "$typed"* ]] || continue
		phrase=${phrase#"$typed"}
		words+=" ${phrase%% *}"
	done
	if [[ $words ]]; then
		_xdpburst_offer "$words"
	else
		_xdpburst_files
	fi
}

_xdpburst() {
	local command=${COMP_WORDS[1]} current=${COMP_WORDS[COMP_CWORD]} typed='' value='' word

	# Bash makes three words of --name=value.
	[[ $current != = ]] || current=
	for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
		if [[ $word == = ]]; then
			continue
		elif [[ $value ]]; then
			value=
		elif [[ $word == -* ]]; then
			value=${_xdpburst_options["$command $word"]-}
		else
			typed+="$word "
		fi
	done

	COMPREPLY=()
	if [[ $value ]]; then
		_xdpburst_value "$value"
	elif [[ $current == -* ]]; then
		_xdpburst_option_names
	else
		_xdpburst_operand
	fi
}

complete -F _xdpburst xdpburst
