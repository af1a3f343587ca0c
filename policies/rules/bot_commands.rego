# METADATA
# description: Commands to other bots wait for a person, and so does assigning work to an agent outside the gate.
package forgegate.rules.bot_commands

import data.forgegate.lib
import data.settings

hold contains {
	"message": sprintf("%q is a command to another bot", [command]),
	"fix": "Wait for a person, say it in plain words, or quote it as code.",
	"key": command,
} if {
	input.write
	some text in lib.posted
	some command in forgegate.commands(settings.text.hold_commands, text)
	not command in forgegate.commands(settings.text.hold_commands, input.former_body)
}

hold contains {
	"message": sprintf("assigning %s starts an agent outside the gate", [login]),
	"fix": "Wait for a person, or leave that assignee out.",
	"key": login,
} if {
	some login in input.assignees
	forgegate.match(settings.identity.hold_assignees, login)
}

describe contains sprintf("A person must approve these commands to bots: %s.", [lib.listed(commands)]) if {
	commands := settings.text.hold_commands
	lib.names_any(commands)
}
