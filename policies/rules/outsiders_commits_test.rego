package forgegate.rules.outsiders_commits_test

import data.forgegate.rules.outsiders_commits
import data.forgegate.testing

test_holds_once_for_each_pull_request if {
	request := testing.request({"commits": [{"outside_pull": 7}, {"outside_pull": 7}, {}]})
	found := outsiders_commits.hold with input as request

	testing.messages(found) == {"this pushes commits of pull request 7, which is an outsider's"}
}
