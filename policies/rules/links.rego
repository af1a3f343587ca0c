# METADATA
# description: Changes to symlinks and submodules wait for a person.
package forgegate.rules.links

import data.settings

hold contains {
	"message": sprintf("%s is or was a %s", [file.path, kind]),
	"fix": "Wait for a person, or leave this path out.",
	"key": kind,
	"paths": [file.path],
} if {
	some kind in settings.files.hold_kinds
	kind in _kinds
	some file in input.files
	kind in {file.kind, file.old_kind}
}

# Nearly every change has plain files only, which two quick passes show.
_kinds := {file.kind | some file in input.files} | {file.old_kind | some file in input.files}

describe contains sprintf("A person must approve any change to a %s.", [concat(" or ", settings.files.hold_kinds)]) if {
	settings.files.hold_kinds != []
}
