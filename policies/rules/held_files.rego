# METADATA
# description: Changes to CI, code owners, agent instructions and tool settings wait for a person.
package forgegate.rules.held_files

import data.forgegate.lib
import data.settings

hold contains {
	"message": sprintf("changes to %s are reviewed by a person", [file.path]),
	"fix": "Wait for a person, or leave this file out.",
	"paths": [file.path],
} if {
	some file in input.files
	forgegate.match(settings.files.hold, file.path)
}

describe contains sprintf("A person must approve changes to these paths: %s.", [lib.listed(settings.files.hold)]) if {
	lib.names_any(settings.files.hold)
}
