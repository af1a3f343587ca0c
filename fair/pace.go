package fair

import "time"

// LeastRate is how many bytes a second a client must send or take, on average.
const LeastRate = 16 << 10

// How long a client may be silent. Git is while it compresses a push.
const (
	Patience    = 20 * time.Second
	GitPatience = 2 * time.Minute
)

// Pace tells how long to wait for a client, so that a slow one holds nothing for ever.
// Only the time spent waiting for it counts.
type Pace struct {
	Patience time.Duration
	// behind is how far the client has fallen behind LeastRate.
	behind time.Duration
}

// Allows returns how long the next bytes may take.
func (p *Pace) Allows(bytes int) time.Duration { return p.Patience - p.behind + timeFor(bytes) }

// Took notes how long they did take.
func (p *Pace) Took(bytes int, took time.Duration) { p.behind = max(0, p.behind+took-timeFor(bytes)) }

func timeFor(bytes int) time.Duration { return time.Duration(bytes) * time.Second / LeastRate }
