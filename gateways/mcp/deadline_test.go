package mcp

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestEveryCallAnswersWithinFiftySeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, landed := time.Now(), make(chan bool)
		err := inTime(t.Context(), newExchange(nil).deadline, false, func(context.Context) error {
			time.Sleep(70 * time.Second) // A write that has been sent heeds no deadline.
			close(landed)
			return nil
		})
		assert.ErrorContains(t, err, "repeat this call now, with exactly the same arguments")
		assert.Less(t, time.Since(start), 50*time.Second)
		<-landed

		err = inTime(t.Context(), newExchange(nil).deadline, true, func(ctx context.Context) error {
			<-ctx.Done()
			return ctx.Err()
		})
		assert.Equal(t, errSlowRead, err)
	})
}
