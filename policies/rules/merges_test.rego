package forgegate.rules.merges_test

import data.forgegate.rules.merges
import data.forgegate.testing

test_allows_a_reviewed_green_one if {
	request := testing.request({
		"action": "merge_pull_request",
		"pull": {
			"merge_method": "squash",
			"approved_by": ["ann"],
			"checks": [{"name": "ci", "state": "success"}],
		},
	})
	found := merges.deny with input as request
		with data.settings.merges.checks as ["ci"]

	count(found) == 0
}

test_lists_all_that_is_missing if {
	request := testing.request({
		"action": "merge_pull_request",
		"pull": {
			"merge_method": "squash",
			"changes_requested_by": ["bo"],
			"checks": [{"name": "lint", "state": "pending"}],
		},
	})
	found := merges.deny with input as request
		with data.settings.merges.checks as ["ci"]
		with data.settings.merges.methods as ["merge"]

	testing.messages(found) == {
		"the head commit has 0 of the 1 approving reviews that it needs",
		"bo has asked for changes",
		"check \"lint\" is in state pending",
		"required check \"ci\" has not succeeded",
		"merge method \"squash\" is not allowed",
	}
}

test_refuses_past_a_blocking_label if {
	request := testing.request({"action": "merge_pull_request", "target": {"labels": ["do-not-merge"]}})
	found := merges.deny with input as request

	`it has the label "do-not-merge"` in testing.messages(found)
}
