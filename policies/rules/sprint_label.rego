# METADATA
# description: A new issue or pull request carries the label of the current sprint.
package forgegate.rules.sprint_label

import data.forgegate.lib
import data.settings

# METADATA
# description: The label of the sprint that `input.now` lies in.
label := sprintf("%s%d", [settings.sprints.prefix, _number]) if {
	settings.sprints.start != ""
	not _outside
}

amend contains {"label": label, "group": "sprint label"} if {
	settings.sprints.start != ""
	lib.creates
	not _opened_earlier
}

amend contains {
	"skip_label": asked,
	"message": sprintf("label %q was skipped: it is not the current sprint's", [asked]),
	"fix": "Leave it out: the gate sets the sprint label.",
} if {
	settings.sprints.start != ""
	lib.creates
	not _opened_earlier
	some asked in _asked
	not _current(asked)
}

warn contains _outside if {
	settings.sprints.start != ""
	lib.creates
}

_outside := {
	"message": sprintf("there is no sprint label: sprint 1 starts on %s", [settings.sprints.start]),
	"fix": "Change the `sprints.start` setting.",
} if {
	_days < 0
} else := {
	"message": sprintf("there is no sprint label: sprint %d, the last, is over", [settings.sprints.last]),
	"fix": "Raise the `sprints.last` setting, or move `sprints.start`.",
} if {
	settings.sprints.last != 0
	_number > settings.sprints.last
}

_number := floor(_days / settings.sprints.days) + 1

# Whole dates are compared, so that a change to summer time does not move the edge.
_days := (time.parse_ns("2006-01-02", today) - time.parse_ns("2006-01-02", settings.sprints.start)) / day if {
	day := 86400000000000
	today := time.format([time.parse_rfc3339_ns(input.now), settings.sprints.zone, "2006-01-02"])
}

_asked contains name if {
	some name in input.labels
	startswith(lower(name), lower(settings.sprints.prefix))
	regex.match(`^\d+$`, substring(name, count(settings.sprints.prefix), -1))
}

_current(name) if lower(name) == lower(label)

# A pull request that is checked again in a later sprint keeps the label that it has.
_opened_earlier if {
	input.mode == "check"
	input.action == "create_pull_request"
	count(_asked) > 0
}

describe contains sprintf(
	"Label new issues and pull requests `%sN`, where N = floor(days since %s / %d) + 1, by the date in %s. %s",
	[settings.sprints.prefix, settings.sprints.start, settings.sprints.days, settings.sprints.zone, _range],
) if {
	settings.sprints.start != ""
}

_range := "Before that day, use no sprint label." if {
	settings.sprints.last == 0
} else := sprintf("Unless N is from 1 to %d, use no sprint label.", [settings.sprints.last])
