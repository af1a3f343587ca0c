package forgegate.rules.sprint_label_test

import data.forgegate.rules.sprint_label
import data.forgegate.testing

test_turns_at_midnight_in_summer_time if {
	request := testing.request({"action": "create_issue", "now": "2026-03-29T22:00:00Z"})
	found := sprint_label.amend with input as request
		with data.settings.sprints.start as "2026-03-23"
		with data.settings.sprints.days as 7
		with data.settings.sprints.zone as "Europe/Berlin"
		with data.settings.sprints.last as 2

	found == {{"label": "sprint-v2", "group": "sprint label"}}
}

test_skips_another_sprints_label if {
	request := testing.request({"action": "create_issue", "labels": ["sprint-v1"]})
	found := sprint_label.amend with input as request
		with data.settings.sprints.start as "2026-03-23"
		with data.settings.sprints.days as 7
		with data.settings.sprints.zone as "Europe/Berlin"
		with data.settings.sprints.last as 2

	testing.messages(found) == {"label \"sprint-v1\" was skipped: it is not the current sprint's"}
}

test_warns_after_the_last if {
	request := testing.request({"action": "create_issue"})
	found := sprint_label.warn with input as request
		with data.settings.sprints.start as "2026-03-23"
		with data.settings.sprints.days as 7
		with data.settings.sprints.zone as "Europe/Berlin"
		with data.settings.sprints.last as 2

	testing.messages(found) == {"there is no sprint label: sprint 2, the last, is over"}
}

test_leaves_an_older_pull_request if {
	request := testing.request({
		"action": "create_pull_request",
		"mode": "check",
		"labels": ["sprint-v1"],
		"now": "2026-04-01T00:00:00Z",
	})
	found := sprint_label.amend with input as request
		with data.settings.sprints.start as "2026-03-23"
		with data.settings.sprints.days as 7
		with data.settings.sprints.zone as "Europe/Berlin"
		with data.settings.sprints.last as 2

	count(found) == 0
}
