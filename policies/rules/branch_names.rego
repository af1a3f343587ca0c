# METADATA
# description: Only the allowed branches are written, and writes to some wait for a person.
package forgegate.rules.branch_names

import data.forgegate.lib
import data.settings

deny contains {
	"message": sprintf("branch %s is not among the allowed ones", [input.branch.name]),
	"fix": sprintf("Use a branch that matches %s.", [lib.listed(settings.branches.allow)]),
	"branch": input.branch.name,
} if {
	settings.branches.allow != ["**"]
	input.branch.change != ""
	not forgegate.match(settings.branches.allow, input.branch.name)
}

deny contains {
	"message": sprintf("a tag is named %s, and a clone of that name would get this branch", [input.branch.name]),
	"fix": "Choose another name for the branch.",
	"branch": input.branch.name,
} if {
	input.branch.shadows_tag
	input.branch.change == "create"
}

hold contains {"message": sprintf("writes to branch %s are reviewed by a person", [input.branch.name])} if {
	settings.branches.hold != []
	input.branch.change != ""
	forgegate.match(settings.branches.hold, input.branch.name)
}

hold contains {
	"message": sprintf("a write to a branch named %s may publish or deploy it", [input.branch.name]),
	"fix": "Wait for a person, or choose another name.",
	"key": "deploying",
	"clearance": "branch",
} if {
	input.branch.change in {"create", "update", "rewrite"}
	true in {input.branch.own, input.branch.invited} # Any other write to it is held anyway.
	not input.branch.cleared
	forgegate.match(settings.branches.deploying, input.branch.name)
}

describe contains sprintf("A person must approve writes to these branches, which may deploy: %s.", [held]) if {
	lib.names_any(settings.branches.deploying)
	held := lib.listed(settings.branches.deploying)
}

describe contains sprintf("Write only to these branches: %s.", [lib.listed(settings.branches.allow)]) if {
	settings.branches.allow != ["**"]
}

describe contains sprintf("A person must approve writes to these branches: %s.", [lib.listed(held)]) if {
	held := settings.branches.hold
	lib.names_any(held)
}
