package audit

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// ParseSize reads a positive size such as "64MiB", "1.5 GB", "500k" or "4096".
// KB, MB, GB and TB are powers of 1,000; the other units, of 1,024.
func ParseSize(text string) (int64, error) {
	n, unit, ok := splitQuantity(text)
	if unit != "" && unit != "b" {
		power := float64(strings.IndexByte("kmgt", unit[0]) + 1)
		switch unit[1:] {
		case "", "i", "ib":
			n *= math.Pow(1024, power)
		case "b":
			n *= math.Pow(1000, power)
		default:
			ok = false
		}
		ok = ok && power > 0
	}
	if !ok || n < 1 || n >= math.MaxInt64 {
		return 0, fmt.Errorf("%q is not a size such as 64MiB", text)
	}
	return int64(n), nil
}

// FormatSize writes a size for people, as in "512 B" or "1.5 MiB".
func FormatSize(bytes int64) string {
	if bytes < 1024 {
		return fmt.Sprintf("%d B", bytes)
	}
	n, unit := float64(bytes)/1024, 0
	for ; n >= 1024 && unit < 3; unit++ {
		n /= 1024
	}
	return fmt.Sprintf("%.1f %ciB", n, "KMGT"[unit])
}

var errMonths = errors.New("could be minutes or months")

// ParseAge reads what time.ParseDuration does, and also days and weeks, as in "30d".
func ParseAge(text string) (time.Duration, error) {
	age, err := parseAge(text)
	if err != nil {
		return 0, fmt.Errorf("%q is not a duration such as 30m, 2h or 7d", text)
	}
	if n, ok := strings.CutSuffix(text, "M"); ok {
		return 0, fmt.Errorf("%q %w: write %sm, or days such as 30d", text, errMonths, n)
	}
	return age, nil
}

// parseAge takes "M" for minutes.
func parseAge(text string) (time.Duration, error) {
	n, unit, ok := splitQuantity(text)
	switch unit {
	case "w", "week", "weeks":
		n *= 7
	case "d", "day", "days":
	default:
		return time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
	}
	n *= float64(24 * time.Hour)
	if !ok || n >= math.MaxInt64 {
		return 0, fmt.Errorf("%q is not an age such as 30d", text)
	}
	return time.Duration(n), nil
}

// splitQuantity splits "1.5 GiB" into 1.5 and "gib".
func splitQuantity(text string) (n float64, unit string, ok bool) {
	text = strings.TrimSpace(text)
	unit = strings.TrimLeft(text, "0123456789.")
	n, err := strconv.ParseFloat(strings.TrimSuffix(text, unit), 64)
	return n, strings.ToLower(strings.TrimSpace(unit)), err == nil
}
