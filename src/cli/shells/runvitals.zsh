#compdef runvitals
# Completion of runvitals for zsh. The program itself says what fits, so this suits any version.

_runvitals() {
  local program=${(Q)words[1]} offer
  local -a answer offers
  answer=("${(@f)$(${program/#\~\//$HOME/} complete "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" \
    2>/dev/null)}")

  if [[ $answer[1] == command\ * ]]; then
    local -i length=${answer[1]#command }
    shift $((CURRENT - length)) words
    CURRENT=$length
    _normal
    return
  fi

  local -i found=$compstate[nmatches]
  compset -P 1 '--*='
  for offer in $answer[2,-1]; do
    offer=${${offer//:/\\:}%$'\t'}
    offers+=("${offer/$'\t'/:}")
  done
  _describe runvitals offers
  case $answer[1] in
    files) _files ;;
    directories) _path_files -/ ;;
  esac
  ((compstate[nmatches] > found))
}

# As a file in fpath, this is the function's first call.
if [[ $funcstack[1] == _runvitals ]]; then
  _runvitals "$@"
else
  compdef _runvitals runvitals
fi
