package amount

import (
	"testing"

	"github.com/sequester/sequester/internal/actor"
)

func TestOnlyAnAmountWithOneReadingIsTaken(t *testing.T) {
	plain := actor.Spending{AmountAt: "amount"}
	nested := actor.Spending{AmountAt: "order.total", Currency: "EUR"}
	cents := actor.Spending{AmountAt: "amount", CurrencyAt: "code", Minor: true}
	for _, c := range []struct {
		rule        actor.Spending
		input, want string
	}{
		{plain, `{"amount": 0.1, "currency": "usd"}`, "0.10 USD"},
		{plain, ` { "amount" : "19.99" , "currency": "USD"}`, "19.99 USD"},
		{plain, ``, "missing_amount"},
		{plain, `[1]`, "missing_amount"},
		{plain, `{"amount": null, "currency": "USD"}`, "missing_amount"},
		{plain, `{"amount": "", "currency": "USD"}`, "missing_amount"},
		{plain, `{"amount": -5, "currency": "USD"}`, "negative_amount"},
		{plain, `{"amount": "-0", "currency": "USD"}`, "negative_amount"},
		{plain, `{"amount": 5}`, "missing_currency"},
		{plain, `{"amount": 5, "currency": "$"}`, "ambiguous_amount"},
		{plain, `{"amount": 1, "amount": 900, "currency": "USD"}`, "ambiguous_amount"},
		{plain, `{"amount": 1, "\u0061mount": 900, "currency": "USD"}`, "ambiguous_amount"},
		{plain, `{"amount": 1, "Amount": 900, "currency": "USD"}`, "ambiguous_amount"},
		{plain, `{"amount": 1e3, "currency": "USD"}`, "ambiguous_amount"},
		{plain, `{"amount": "1.000", "currency": "EUR"}`, "ambiguous_amount"},
		{plain, `{"amount": [1, 900], "currency": "USD"}`, "ambiguous_amount"},
		{plain, `{"amount": true, "currency": "USD"}`, "ambiguous_amount"},
		{plain, `{"amount": 1, "currency": "USD"} {"amount": 900}`, "ambiguous_amount"},
		{nested, `{"order": {"total": 7}}`, "7.00 EUR"},
		{nested, `{"order": {"total": 7, "currency": "KWD"}}`, "currency_mismatch"},
		{nested, `{"order": 7}`, "missing_amount"},
		{cents, `{"amount": 5, "code": "usd"}`, "0.05 USD"},
		{cents, `{"amount": 1250, "code": "usd"}`, "12.50 USD"},
		{cents, `{"amount": 1250, "code": "jpy"}`, "1250 JPY"},
		{cents, `{"amount": 12.5, "code": "usd"}`, "ambiguous_amount"},
		{cents, `{"amount": 5, "code": "btc"}`, "ambiguous_amount"},
	} {
		money, fault := Find([]byte(c.input), c.rule)
		got := money.String()
		if fault != nil {
			got = string(fault.Reason)
		}
		if got != c.want {
			t.Errorf("%s: got %s, want %s", c.input, got, c.want)
		}
	}
}

func FuzzFind(f *testing.F) {
	f.Add([]byte(`{"a": {"b": "12", "currency": "usd"}}`), true)
	f.Fuzz(func(t *testing.T, input []byte, minor bool) {
		if money, fault := Find(input, actor.Spending{AmountAt: "a.b", Minor: minor}); (fault == nil) == money.IsZero() || money.Units < 0 {
			t.Errorf("got %v and %v", money, fault)
		}
	})
}
