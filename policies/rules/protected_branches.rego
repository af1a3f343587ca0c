# METADATA
# description: Nobody writes to the default branch, a protected branch or a denied one.
package forgegate.rules.protected_branches

import data.forgegate.lib
import data.settings

deny contains {
	"message": sprintf("branch %s %s", [input.branch.name, _reason]),
	"fix": _fix,
	"branch": input.branch.name,
} if {
	input.branch.change != ""
}

_reason := "is the default branch" if {
	settings.branches.deny_default
	input.branch.is_default
} else := "is protected on the forge" if {
	settings.branches.deny_protected
	input.branch.protected
} else := "is closed to agents" if {
	forgegate.match(settings.branches.deny, input.branch.name)
}

default _fix := "Commit to a new branch of your own and open a pull request."

_fix := "The repository is empty, so any first branch becomes the default one. Ask a person for the first commit." if {
	input.branch.is_default
	input.branch.change == "create"
}

describe contains "Never write to the default branch: use a branch of your own and open a pull request." if {
	settings.branches.deny_default
}

describe contains "Never write to a branch that the forge protects." if settings.branches.deny_protected

describe contains sprintf("Never write to these branches: %s.", [lib.listed(settings.branches.deny)]) if {
	lib.names_any(settings.branches.deny)
}
