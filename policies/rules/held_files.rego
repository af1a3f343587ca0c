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

hold contains {
	"message": sprintf("%s is also %s, whose changes are reviewed by a person", [file.path, link]),
	"fix": "Wait for a person, or leave this file out.",
	"paths": [file.path],
} if {
	some file in input.files
	some link in file.linked_as
	forgegate.match(settings.files.hold, link)
}

hold contains {
	"message": sprintf("%s imports %s, so its changes are reviewed by a person", [importer, file.path]),
	"fix": "Wait for a person, or leave this file out.",
	"paths": [file.path],
} if {
	some file in input.files
	some importer in file.imported_by
	not forgegate.match(settings.files.warn_imports, file.path)
}

warn contains sprintf("%s imports %s, so agents take what it says as instructions", [importer, file.path]) if {
	some file in input.files
	some importer in file.imported_by
	forgegate.match(settings.files.warn_imports, file.path)
}

describe contains sprintf("A person must approve changes to these paths: %s.", [lib.listed(settings.files.hold)]) if {
	lib.names_any(settings.files.hold)
}
