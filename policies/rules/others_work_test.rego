package forgegate.rules.others_work_test

import data.forgegate.rules.others_work
import data.forgegate.testing

test_holds_closing if {
	request := testing.request({
		"action": "update_pull_request",
		"target": {"number": 7, "kind": "pull"},
		"state": "closed",
	})
	found := others_work.hold with input as request

	testing.messages(found) == {"this would close pull request 7, which this caller did not make"}
}

test_holds_reviving if {
	request := testing.request({
		"action": "update_pull_request",
		"target": {"number": 7, "kind": "pull"},
		"state": "open",
		"changes": ["state", "draft"],
	})
	found := others_work.hold with input as request

	testing.messages(found) == {
		"this would reopen pull request 7, which this caller did not make",
		"this would mark as ready pull request 7, which this caller did not make",
	}
}

test_passes_an_own_pull_request if {
	request := testing.request({"action": "update_pull_request", "target": {"own": true}, "state": "closed"})
	found := others_work.hold with input as request

	count(found) == 0
}

test_holds_deleting_its_branch if {
	request := testing.request({"branch": {"change": "delete", "others_pulls": [7]}})
	found := others_work.hold with input as request

	testing.messages(found) == {"deleting the branch would close pull request 7, which this caller did not make"}
}

test_holds_the_eleventh_issue if {
	request := testing.request({
		"action": "update_issue",
		"state": "closed",
		"target": {"kind": "issue", "state": "open"},
		"history": {"closed_of_others": 10},
	})
	found := others_work.hold with input as request

	testing.messages(found) == {"this caller has closed 10 of others' issues in the last hour"}
}

test_passes_the_tenth if {
	request := testing.request({
		"action": "update_issue",
		"state": "closed",
		"target": {"kind": "issue", "state": "open"},
		"history": {"closed_of_others": 9},
	})
	found := others_work.hold with input as request

	count(found) == 0
}

test_holds_a_merge_that_closes_many if {
	request := testing.request({"action": "merge_pull_request", "closes": [{"number": 1}, {"number": 2}]})
	found := others_work.hold with input as request with data.settings.budgets.close_others_per_hour as 1

	testing.messages(found) == {"its keywords would close 2 issues"}
}
