package forgegate.rules.auto_merge_test

import data.forgegate.rules.auto_merge
import data.forgegate.testing

test_holds_a_change if {
	request := testing.request({
		"action": "update_pull_request",
		"target": {"number": 7},
		"pull": {"auto_merge": true},
		"state": "open",
	})
	found := auto_merge.hold with input as request

	testing.messages(found) == {"pull request 7 will merge by itself, and this could set that off"}
}

test_holds_a_write_at_the_commit_of_a_scheduled_merge if {
	count(auto_merge.hold) == 1 with input as testing.request({"branch": {"scheduled_twin": "fix"}})
	count(auto_merge.hold) == 0 with input as testing.request({"branch": {"scheduled_twin": ""}})
}

test_passes_closing if {
	request := testing.request({
		"action": "update_pull_request",
		"target": {"number": 7},
		"pull": {"auto_merge": true},
		"state": "closed",
	})
	found := auto_merge.hold with input as request

	count(found) == 0
}

test_passes_drafting if {
	request := testing.request({
		"action": "update_pull_request",
		"target": {"number": 7},
		"pull": {"auto_merge": true},
		"draft": true,
	})
	found := auto_merge.hold with input as request

	count(found) == 0
}

test_passes_another_pull_request if {
	request := testing.request({"action": "update_pull_request", "state": "open"})
	found := auto_merge.hold with input as request

	count(found) == 0
}

test_holds_undoing_one_stop_under_cover_of_the_other if {
	readied := testing.request({"pull": {"auto_merge": true}, "changes": ["state", "draft"], "state": "closed"})
	count(auto_merge.hold) == 1 with input as readied

	reopened := testing.request({"pull": {"auto_merge": true}, "state": "open", "draft": true})
	count(auto_merge.hold) == 1 with input as reopened
}
