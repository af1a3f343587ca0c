# METADATA
# description: Key and `.env` files are never added or changed.
package forgegate.rules.key_files

import data.forgegate.lib
import data.settings

deny contains {
	"message": sprintf("%s is a key or environment file", [file.path]),
	"fix": "Leave it out. Put placeholders in a file such as .env.example instead.",
	"paths": [file.path],
} if {
	some file in input.files
	forgegate.match(settings.files.keys, file.path)
	file.status != "deleted"
}

describe contains sprintf("Never add or change key and environment files: %s.", [lib.listed(settings.files.keys)]) if {
	lib.names_any(settings.files.keys)
}
