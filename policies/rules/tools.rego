# METADATA
# description: A caller uses only the operations that it is shown. The gate refuses others before it asks the forge.
package forgegate.rules.tools

import data.settings

describe contains sprintf("Use only these operations: %s.", [concat(", ", settings.tools)]) if input.mode != "check"
