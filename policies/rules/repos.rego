# METADATA
# description: A caller reaches only the repositories in its scope. The gate refuses others before it asks the forge.
package forgegate.rules.repos

describe contains "Work only in the repositories that you were given."
