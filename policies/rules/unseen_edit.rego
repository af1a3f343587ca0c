# METADATA
# description: A caller does not overwrite someone's edit of its text without having read it.
package forgegate.rules.unseen_edit

deny contains {
	"message": sprintf("someone has edited this since you wrote or read it. It now reads:\n%s", [edit.text]),
	"fix": "Keep their changes in your new text, and send it again.",
	"key": edit.key,
} if {
	edit := input.target.unseen_edit
	edit.key != ""
}

describe contains "Read a text of yours again before you rewrite it: a person may have edited it." if {
	input.mode != "check"
}
