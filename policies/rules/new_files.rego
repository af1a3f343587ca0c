# METADATA
# description: New files go only where settings say, or where a person's text in the issue says.
package forgegate.rules.new_files

import data.forgegate.lib
import data.settings

deny contains {
	"message": sprintf("%s is a new file outside the places for them", [file.path]),
	"fix": _only,
	"paths": [file.path],
} if {
	settings.files.allow_new != ["**"]
	some file in input.files
	file.status == "added"
	not file.named_in_issue
	not forgegate.match(settings.files.allow_new, file.path)
}

_only := sprintf(
	"Add files only under %s, unless a person names the path in the issue.",
	[lib.listed(settings.files.allow_new)],
)

describe contains _only if settings.files.allow_new != ["**"]
