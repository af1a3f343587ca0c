# METADATA
# description: Key and `.env` files are never added or changed.
package forgegate.rules.key_files

import data.forgegate.lib
import data.settings

deny contains {
	"message": sprintf("%s is a key or environment file", [file.path]),
	"fix": "Leave it out. Put placeholders in a file such as .env.example instead.",
	"paths": [file.path],
	"final": file.unreadable,
} if {
	some file in input.files
	forgegate.match(settings.files.keys, file.path)
	file.status != "deleted"
	not _harmless(file)
}

_harmless(file) if {
	file.certificates_only
	forgegate.match(settings.files.certificates, file.path)
}

# The repository has this key file already, and it only moves.
_harmless(file) if {
	file.unchanged_from != ""
	forgegate.match(settings.files.keys, file.unchanged_from)
}

describe contains sprintf("Never add or change key and environment files: %s.", [lib.listed(settings.files.keys)]) if {
	lib.names_any(settings.files.keys)
}
