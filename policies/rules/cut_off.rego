# METADATA
# description: A file is not replaced by content that looks cut off.
package forgegate.rules.cut_off

import data.settings

deny contains {
	"message": sprintf("%s looks cut off: %d lines would become %d", [file.path, old_lines, file.lines]),
	"fix": concat(" ", [_fix, "If it is meant to be this short, give the file `shorten: true`."]),
	"paths": [file.path],
} if {
	some file in input.files

	# A file that is not moved and has not shrunk needs no further look.
	[file.lines < file.old_lines, file.moved_from] != [false, ""]
	file.whole
	not file.shorten
	old_lines := _old_lines(file)
	old_lines >= settings.files.cut_off.min_lines
	file.lines * 100 < old_lines * settings.files.cut_off.keep_percent
}

deny contains {
	"message": sprintf("%s has a placeholder in place of unchanged text", [file.path]),
	"fix": _fix,
	"paths": [file.path],
} if {
	some file in input.files
	"rest_unchanged" in file.matches
	file.whole
	_old_lines(file) > 0
}

_old_lines(file) := file.old_lines if file.moved_from == ""

_old_lines(file) := _deleted[file.moved_from] if file.moved_from != ""

_deleted[file.path] := file.old_lines if {
	some file in input.files
	file.status == "deleted"
}

_fix := "`content` replaces the whole file. Send `edits` to change or remove a part of it."

describe contains "Send a file whole or as `edits`, never shortened or with a placeholder for the unchanged rest." if {
	input.mode != "check"
}
