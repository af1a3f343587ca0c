# METADATA
# description: Commands to other bots wait for a person.
package forgegate.rules.bot_commands

import data.forgegate.lib
import data.settings

hold contains {
	"message": sprintf("%q is a command to another bot", [command]),
	"fix": "Wait for a person, or say it in plain words.",
	"key": command,
} if {
	input.body != ""
	some command in _commands
	forgegate.match(settings.text.hold_commands, command)
}

# Both patterns start with a fixed character, which the matcher can skip ahead to.
# The first takes in enough of a path, such as /deploy/app.yaml, to tell it from a command.
_commands contains trim_space(found) if {
	some found in regex.find_n(`\n[^\S\n]*/[\w-]+(?:/|\.\w)?`, concat("\n", ["", input.body]), -1)
}

_commands contains sprintf("@%s %s", [found[1], found[2]]) if {
	some found in regex.find_all_string_submatch_n(`@([\w-]+)(?:\[bot\])?[\s:,]+([\w+-]+)`, input.body, -1)
}

describe contains sprintf("A person must approve these commands to bots: %s.", [lib.listed(commands)]) if {
	commands := settings.text.hold_commands
	lib.names_any(commands)
}
