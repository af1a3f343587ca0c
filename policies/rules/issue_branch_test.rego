package forgegate.rules.issue_branch_test

import data.forgegate.rules.issue_branch
import data.forgegate.testing

test_refuses_another_name if {
	request := testing.request({})
	found := issue_branch.deny with input as request
		with data.settings.branches.issue_prefix as "issue-"

	testing.messages(found) == {"branch work is not named after an issue"}
}

test_refuses_wrong_padding if {
	request := testing.request({"via": "mcp", "branch": {"name": "issue-42"}, "target": {"number": 42}})
	found := issue_branch.deny with input as request
		with data.settings.branches.issue_prefix as "issue-"

	testing.messages(found) == {"branch issue-42 is not how the branch of issue 42 is written"}
}

test_refuses_a_missing_issue if {
	request := testing.request({"via": "mcp", "branch": {"name": "issue-042"}, "target": {"number": 42}})
	found := issue_branch.deny with input as request
		with data.settings.branches.issue_prefix as "issue-"

	testing.messages(found) == {"there is no issue 42"}
}

test_refuses_an_unread_issue if {
	request := testing.request({
		"via": "mcp",
		"branch": {"name": "issue-042"},
		"target": {"number": 42, "kind": "issue"},
	})
	found := issue_branch.deny with input as request
		with data.settings.branches.issue_prefix as "issue-"

	testing.messages(found) == {"this caller has not read issue 42"}
}

test_allows_a_read_issue if {
	request := testing.request({
		"via": "mcp",
		"branch": {"name": "issue-1234"},
		"target": {"number": 1234, "kind": "issue", "read": true},
	})
	found := issue_branch.deny with input as request
		with data.settings.branches.issue_prefix as "issue-"

	count(found) == 0
}

test_needs_no_read_outside_the_gate if {
	request := testing.request({
		"mode": "check",
		"branch": {"name": "issue-042"},
		"target": {"number": 42, "kind": "issue"},
	})
	found := issue_branch.deny with input as request
		with data.settings.branches.issue_prefix as "issue-"

	count(found) == 0
}
