package forgegate.rules.repos_test

import data.forgegate.rules.repos

test_tells_agents_to_stay_in_scope if {
	repos.describe == {"Work only in the repositories that you were given."}
}
