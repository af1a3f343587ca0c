# METADATA
# description: A gate or a token with `--read-only` is refused every write before the forge is asked.
package forgegate.rules.read_only

describe contains "Write nothing: the gate is read-only." if data.flags.read_only

describe contains "Write nothing: your token is read-only." if input.caller.read_only
