// Package bank is the manual's example of durable actors: accounts that send each other money.
package bank

import (
	"errors"
	"time"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/durable"
)

// Account is an actor. Each key is one account.
type Account struct{ Balance int64 }

// The messages of an Account.
type (
	// Balance asks for the balance.
	Balance struct{}
	// Deposit adds money.
	Deposit struct{ Amount int64 }
	// Transfer sends money to another account.
	Transfer struct {
		To     string
		Amount int64
	}
	// Schedule makes a Transfer later.
	Schedule struct {
		Name     string
		Seconds  int64
		Transfer Transfer
	}
)

var errAmount = errors.New("the amount is not positive, or above the balance")

// New returns the plugin.
func New() plugins.Plugin {
	return durable.Plugin("bank", durable.KindOf(
		durable.On((*Account).balance), durable.On((*Account).deposit),
		durable.On((*Account).transfer), durable.On((*Account).schedule),
	))
}

func (a *Account) balance(*durable.Turn, Balance) (int64, error) { return a.Balance, nil }

func (a *Account) deposit(_ *durable.Turn, m Deposit) (int64, error) {
	if m.Amount <= 0 || a.Balance+m.Amount < 0 {
		return 0, errAmount
	}
	a.Balance += m.Amount
	return a.Balance, nil
}

func (a *Account) transfer(t *durable.Turn, m Transfer) (int64, error) {
	if m.Amount <= 0 || m.Amount > a.Balance {
		return 0, errAmount
	}
	a.Balance -= m.Amount
	durable.Send(t, (*Account).deposit, m.To, Deposit{m.Amount})
	return a.Balance, nil
}

func (a *Account) schedule(t *durable.Turn, m Schedule) (int64, error) {
	durable.Remind(t, (*Account).transfer, m.Name, time.Duration(m.Seconds)*time.Second, m.Transfer)
	return a.Balance, nil
}
