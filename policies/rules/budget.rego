# METADATA
# description: A caller makes only so many writes an hour. The store counts them, and refuses under this name.
package forgegate.rules.budget

import data.settings

describe contains sprintf("Make at most %d writes an hour.", [settings.budgets.writes_per_hour]) if {
	input.mode != "check"
	settings.budgets.writes_per_hour >= 0
}

describe contains sprintf("Make at most %d calls of %s an hour.", [limit, action]) if {
	input.mode != "check"
	some action, limit in settings.budgets.per_operation
	limit >= 0
}
