# METADATA
# description: A caller runs CI again only on its own branches, and never on one that it could not write to.
package forgegate.rules.reruns

import data.settings

deny contains {
	"message": sprintf("branch %s is not this caller's own", [input.branch.name]),
	"fix": "Ask a person to run its checks again.",
	"branch": input.branch.name,
} if {
	input.action == "rerun_checks"
	not _own
}

hold contains {
	"message": sprintf("a run on a branch named %s may publish or deploy it", [input.branch.name]),
	"fix": "Wait for a person.",
} if {
	input.action == "rerun_checks"
	not input.branch.cleared
	some globs in [settings.branches.deploying, settings.branches.hold]
	forgegate.match(globs, input.branch.name)
}

_own if {
	input.branch.own
	not input.branch.is_default
	not input.branch.protected
	not forgegate.match(settings.branches.deny, input.branch.name)
}

describe contains "Run checks again only on branches that you made." if input.mode != "check"
