package audit

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/hedgerow-dns/hedgerow/policy"
)

// version is the record format's "v".
const version = 1

// jsonRecord reads any spelling of a record: escaped text, other field orders,
// unknown fields. The scanner takes the common case at a tenth of the cost.
type jsonRecord struct {
	V          int            `json:"v"`
	Time       time.Time      `json:"time"`
	Kind       Kind           `json:"kind"`
	Action     policy.Action  `json:"action"`
	Domain     policy.Name    `json:"domain"`
	Type       string         `json:"type"`
	Client     netip.Addr     `json:"client"`
	Labels     jsonLabels     `json:"labels"`
	Reason     policy.Reason  `json:"reason"`
	Rule       int            `json:"rule"`
	Pattern    policy.Pattern `json:"pattern"`
	WouldBlock bool           `json:"would_block"`
	Policy     string         `json:"policy"`
	PolicyFile string         `json:"policy_file"`
	Rcode      string         `json:"rcode"`
	Answers    []netip.Addr   `json:"answers"`
	Removed    []netip.Addr   `json:"removed"`
	Chain      []policy.Name  `json:"chain"`
	Scope      policy.Scope   `json:"scope"`
	Address    netip.Addr     `json:"address"`
	Port       uint16         `json:"port"`
	Protocol   string         `json:"protocol"`
	Sent       int64          `json:"sent"`
	Received   int64          `json:"received"`
	Count      int            `json:"count"`
	File       string         `json:"file"`
	Message    string         `json:"message"`
	Error      string         `json:"error"`
}

// UnmarshalJSON reads one line of the log.
func (r *Record) UnmarshalJSON(line []byte) error {
	if scanned := (Record{}); new(scanner).scan(string(line), &scanned) {
		*r = scanned
		return nil
	}
	return r.decode(line)
}

func (r *Record) decode(line []byte) error {
	var j jsonRecord
	if err := json.Unmarshal(line, &j); err != nil {
		return err
	}
	if j.V != version {
		return fmt.Errorf("not an audit record of version %d", version)
	}
	if j.Time.IsZero() {
		return errors.New("the audit record has no time")
	}
	*r = Record{
		Time: j.Time.UTC(), Kind: j.Kind, Domain: j.Domain, Type: j.Type, Client: j.Client, Labels: policy.Labels(j.Labels),
		Verdict: policy.Verdict{Action: j.Action, Reason: j.Reason, Rule: j.Rule, Pattern: j.Pattern, WouldBlock: j.WouldBlock},
		Policy:  j.Policy, PolicyFile: j.PolicyFile, Rcode: j.Rcode, Answers: j.Answers, Removed: j.Removed, Chain: j.Chain, Scope: j.Scope,
		Address: j.Address, Port: j.Port, Protocol: j.Protocol, Sent: j.Sent, Received: j.Received,
		Count: j.Count, File: j.File, Message: j.Message, Error: j.Error,
	}
	return nil
}

// jsonLabels keeps the order that a map would lose.
type jsonLabels policy.Labels

func (ls *jsonLabels) UnmarshalJSON(object []byte) error {
	dec := json.NewDecoder(bytes.NewReader(object))
	if open, err := dec.Token(); err != nil || (open != nil && open != json.Delim('{')) {
		return errors.New("labels must be an object")
	}
	for dec.More() {
		key, err := dec.Token()
		if err != nil {
			return err
		}
		var label policy.Label
		label.Key, _ = key.(string)
		if err := dec.Decode(&label.Value); err != nil {
			return err
		}
		*ls = append(*ls, label)
	}
	return nil
}
