package forgegate.rules.commit_review_test

import data.forgegate.rules.commit_review
import data.forgegate.testing

test_holds_a_commit if {
	request := testing.request({})
	found := commit_review.hold with input as request
		with data.settings.commits.hold as true

	testing.messages(found) == {"a person reviews every commit here"}
}

test_passes_work_made_outside if {
	request := testing.request({"mode": "check"})
	found := commit_review.hold with input as request
		with data.settings.commits.hold as true

	count(found) == 0
}

test_is_off_by_default if {
	request := testing.request({})
	found := commit_review.hold with input as request

	count(found) == 0
}
