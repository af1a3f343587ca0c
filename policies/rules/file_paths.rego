# METADATA
# description: Only the allowed paths are changed, and never a denied one.
package forgegate.rules.file_paths

import data.forgegate.lib
import data.settings

deny contains {
	"message": sprintf("%s is closed to agents", [file.path]),
	"fix": "Leave it as it is, and tell a person what should change in it.",
	"paths": [file.path],
} if {
	settings.files.deny != []
	some file in input.files
	forgegate.match(settings.files.deny, file.path)
}

deny contains {
	"message": sprintf("%s is outside the allowed paths", [file.path]),
	"fix": _only,
	"paths": [file.path],
} if {
	settings.files.allow != ["**"]
	some file in input.files
	not forgegate.match(settings.files.allow, file.path)
}

_only := sprintf("Change only these paths: %s.", [lib.listed(settings.files.allow)])

describe contains _only if settings.files.allow != ["**"]

describe contains sprintf("Never change these paths: %s.", [lib.listed(settings.files.deny)]) if {
	lib.names_any(settings.files.deny)
}
