#include <fmt/format.h>

#include "credence/apps/tool/commands.h"

namespace credence::apps {

// The script reads the tool's own help, so it can never be out of date.
void completion_command(Words words) {
  const CommandLine line(
      {"credence completion",
       {"SHELL"},
       "Prints the completion script for bash or zsh. Load it with: source <(credence completion bash)"},
      words);
  const std::string& shell = line.arguments()[0];
  if (shell != "bash" && shell != "zsh") throw std::invalid_argument("the shell must be bash or zsh");
  fmt::print("{}{}", shell == "zsh" ? "autoload -U bashcompinit && bashcompinit\n" : "",
             R"script(_credence() {
  local word=${COMP_WORDS[COMP_CWORD]} tool=${COMP_WORDS[0]} command=${COMP_WORDS[1]} choices
  if ((COMP_CWORD == 1)); then
    choices=$("$tool" --help 2>/dev/null | sed -n 's/^  \([a-z]*\)   *.*/\1/p')
  elif [[ $word == -* ]]; then
    choices=$("$tool" "$command" "${COMP_WORDS[2]/#-*/-h}" --help 2>/dev/null | sed -n 's/^ *\(-h, \)\{0,1\}\(--[a-z-]*\).*/\2/p')
  elif ((COMP_CWORD == 2)) && [[ $command =~ ^(train|sweep|demo)$ ]]; then
    choices=$("$tool" "$command" --help 2>/dev/null | sed -n 's/^  \([a-z][a-z-]*\)   *.*/\1/p')
  fi
  COMPREPLY=($(compgen -W "$choices" -- "$word"))
}
complete -o default -F _credence credence
)script");
}

}  // namespace credence::apps
