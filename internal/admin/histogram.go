package admin

import (
	"context"
	"net/http"
	"time"

	"github.com/hedgerow-dns/hedgerow/internal/insight"
)

const (
	day        = 24 * time.Hour
	maxBuckets = 100
)

func (a *api) getHistogram(w http.ResponseWriter, r *http.Request) error {
	reader, from, err := a.reader(r)
	if err != nil {
		return err
	}
	since, until := reader.Filter.Since, reader.Filter.Until
	if until.IsZero() {
		until = time.Now()
	}
	if since.IsZero() {
		since = until.Add(-day)
	}
	if span := until.Sub(since); span <= 0 || span > 100*365*day {
		return httpError(http.StatusBadRequest, "since must come before until, by at most 100 years")
	}
	// Buckets start at round times, so the counts of successive calls can be added up.
	step := roundStep(until.Sub(since))
	start := since.Truncate(step)
	count := int((until.Sub(start)-1)/step) + 1

	ctx, cancel := context.WithTimeout(r.Context(), budget(from))
	defer cancel()
	buckets, next, err := insight.CountBuckets(ctx, reader, from, start, step, count)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, struct {
		Start       time.Time        `json:"start"`
		StepSeconds int64            `json:"step_seconds"`
		Buckets     []insight.Bucket `json:"buckets"`
		Next        string           `json:"next,omitempty"`
	}{start.UTC(), int64(step.Seconds()), buckets, next.String()})
}

// roundStep returns the least round duration that cuts span into at most maxBuckets.
func roundStep(span time.Duration) time.Duration {
	for _, step := range []time.Duration{
		time.Second, 5 * time.Second, 15 * time.Second,
		time.Minute, 5 * time.Minute, 15 * time.Minute,
		time.Hour, 2 * time.Hour, 12 * time.Hour,
	} {
		if span <= maxBuckets*step {
			return step
		}
	}
	return (span/maxBuckets + day).Truncate(day)
}
