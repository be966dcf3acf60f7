# Completion of runvitals for bash. The program itself says what fits, so this suits any version.

_runvitals() {
  # bash also splits words at = and :, so join those again, and note where each began.
  local line=${COMP_LINE:0:COMP_POINT} words=() starts=() i piece
  for ((i = 0; i <= COMP_CWORD; i++)); do
    if ((i == 0)) || [[ $line == [[:space:]]* ]]; then
      words+=("")
      starts+=("$i")
      line=${line#"${line%%[![:space:]]*}"}
    fi
    piece=${line:0:${#COMP_WORDS[i]}}
    line=${line:${#piece}}
    words[${#words[@]} - 1]+=${piece//[\\\"\']/}
  done

  local answer
  mapfile -t answer < <("${words[0]/#\~\//$HOME/}" complete "${words[@]:1}" 2>/dev/null)
  COMPREPLY=()
  case ${answer[0]-} in
    files) compopt -o default ;;
    directories) compopt -o filenames -o plusdirs ;;
    command\ *)
      local length=${answer[0]#command }
      if declare -F _command_offset >/dev/null; then
        _command_offset "${starts[${#starts[@]} - length]}"
      elif ((length == 1)) && [[ $2 != */* ]]; then
        mapfile -t COMPREPLY < <(compgen -c -- "$2")
      else
        compopt -o default
      fi
      return
      ;;
  esac

  # An offer replaces only the last piece, which is $2.
  local typed=${words[${#words[@]} - 1]} offer kept
  typed=${typed#--*=}
  kept=${typed%"${2//\\/}"}
  for offer in "${answer[@]:1}"; do
    offer=${offer%%$'\t'*}
    COMPREPLY+=("${offer#"$kept"}")
  done
}

complete -F _runvitals runvitals
