package policy

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestARuleCannotMakeMuchFromLittle(t *testing.T) {
	const text = `sprintf("%50000s", [input.action])`
	for _, value := range []string{
		`numbers.range(1, 1000000000)`, `numbers.range(1000000000000000000000000000001, 1000000000000000000000100000000)`,
		`numbers.range_step(0, -4000000000, 2)`, `[numbers.range(1, 5000) | some _ in numbers.range(1, 5000)]`,
		`net.cidr_expand("10.0.0.0/8")`, `net.cidr_expand("::/0")`, `[bits.lsh(1, 10000000000)]`,
		`sprintf(concat("", ["%999999[1]d" | some _ in numbers.range(1, 100)]), [1])`,
		`sprintf(concat("", ["%*d" | some _ in numbers.range(1, 100)]), [999999 | some _ in numbers.range(1, 200)])`,
		`concat(` + text + `, ["" | some _ in numbers.range(1, 5000)])`,
		`replace(` + text + `, " ", ` + text + `)`, `regex.replace(` + text + `, " ", ` + text + `)`, `strings.replace_n({" ": ` + text + `}, ` + text + `)`,
		`[array.concat(n, [i]) | n := numbers.range(1, 5000); some i in n]`,
	} {
		_, err := load(t, "", oneRule("deny contains `no` if count("+value+") > 0")).For(claude, app).Decide(t.Context(), adding())
		assert.ErrorContains(t, err, "would make more data", value)
	}
}

func TestARuleCannotCollectWithoutEnd(t *testing.T) {
	defer func(limit time.Duration) { timeLimit = limit }(timeLimit)
	timeLimit = time.Minute
	pairs := func(n string) error {
		rule := "deny contains `no` if {\nn := numbers.range(1, " + n + ")\ncount([[a, b] | some a in n; some b in n]) < 0\n}"
		_, err := load(t, "", oneRule(rule)).For(claude, app).Decide(t.Context(), adding())
		return err
	}
	require.NoError(t, pairs("500"))
	require.ErrorIs(t, pairs("2000"), errTooManySteps)
}
