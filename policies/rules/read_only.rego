# METADATA
# description: A gate that was started with `--read-only` refuses every write before it asks the forge.
package forgegate.rules.read_only

describe contains "Write nothing: the gate is read-only." if data.flags.read_only
