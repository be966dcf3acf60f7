# Completion of runvitals for fish. The program itself says what fits, so this suits any version.

function __runvitals_complete
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -l token (commandline --current-token --cut-at-cursor)
    set -l typed (string unescape -- "$token")
    set -l program (string replace --regex '^~/' "$HOME/" -- $words[1])
    set -l answer ($program complete $words[2..-1] "$typed" 2>/dev/null)

    if set -l length (string replace --filter 'command ' '' -- "$answer[1]")
        set -l job (string escape -- $words) "$token"
        complete --do-complete (string join ' ' -- $job[(math 0 - $length)..-1])
        return
    end

    set -l option (string match --regex -- '^--[^=]*=' "$token")
    set -l value (string replace --regex -- '^--[^=]*=' '' "$token")
    set -l offers $answer[2..-1]
    switch "$answer[1]"
        case files
            set --append offers (complete --do-complete "__runvitals_no_such_command $value")
        case directories
            set --append offers (__fish_complete_directories "$value" '')
    end
    string join \n -- "$option"$offers
end

complete --command runvitals --erase
complete --command runvitals --no-files --arguments '(__runvitals_complete)'
