package forgegate.rules.branch_names_test

import data.forgegate.rules.branch_names
import data.forgegate.testing

test_refuses_outside_the_allowed if {
	request := testing.request({})
	found := branch_names.deny with input as request
		with data.settings.branches.allow as ["agent/**"]

	testing.messages(found) == {"branch work is not among the allowed ones"}
}

test_allows_inside if {
	request := testing.request({"branch": {"name": "agent/x"}})
	found := branch_names.deny with input as request
		with data.settings.branches.allow as ["agent/**"]

	count(found) == 0
}

test_holds_despite_a_clearance if {
	request := testing.request({"branch": {"cleared": true}})
	found := branch_names.hold with input as request
		with data.settings.branches.hold as ["w*"]

	testing.messages(found) == {"writes to branch work are reviewed by a person"}
}

test_refuses_the_name_of_a_tag if {
	request := testing.request({"branch": {"name": "v1", "change": "create", "shadows_tag": true}})
	found := branch_names.deny with input as request

	testing.messages(found) == {"a tag is named v1, and a clone of that name would get this branch"}
}

test_holds_a_new_branch_that_deploys if {
	request := testing.request({"branch": {"name": "gh-pages", "change": "create"}})
	found := branch_names.hold with input as request

	testing.messages(found) == {"a write to a branch named gh-pages may publish or deploy it"}
}
