"""The shop's HTML."""

from html import escape

from .catalogue import FLIES, price, total


def page(title: str, main: str, cart: list[str] | None = None) -> str:
    """`cart` is None until the visitor has signed in."""
    navigation = "" if cart is None else f"""
<form action="/"><input name="q" type="search" aria-label="Search" placeholder="Search flies"
  autocomplete="off"></form>
<a class="cart" href="/cart" aria-label="Cart: {len(cart)}">Cart <b>{len(cart)}</b></a>"""
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><title>{escape(title)} · Evening Rise</title>
<link rel="stylesheet" href="/shop.css"><link rel="icon" href="data:,">
<header><a class="name" href="/">Evening Rise <small>Fly shop</small></a>{navigation}</header>
<main>{main}</main>"""


def login(failed: bool) -> str:
    return page("Sign in", f"""
<div class="split">{FLIES["drake"].picture()}
<form class="box" method="post" action="/login">
  <h1>Welcome back</h1>
  {"<p role='alert'>That name and password do not match.</p>" if failed else ""}
  <label>Name <input name="name" autocomplete="off"></label>
  <label>Password <input name="password" type="password"></label>
  <button>Sign in</button>
</form></div>""")


def shelf(query: str, cart: list[str], tracker: str) -> str:
    cards = "".join(f"""
<form class="fly" method="post" action="/cart">{fly.picture()}
  <h2>{fly.name}</h2><p>{fly.kind}</p>
  <input type="hidden" name="q" value="{escape(query)}">
  <footer><b>{price(fly.cents)}</b>
  <button name="item" value="{item}" aria-label="Add {fly.name}">Add to cart</button></footer>
</form>""" for item, fly in FLIES.items() if query.lower() in f"{fly.name} {fly.kind}".lower())
    title = f"Results for “{query}”" if query else "Hatching this week"
    return page(title, f"""<h1>{escape(title)}</h1>
<div class="shelf">{cards or "No fly by that name."}</div><img hidden src="{tracker}">""", cart)


def checkout(cart: list[str]) -> str:
    if not cart:
        return page("Your cart", "<h1>Your cart is empty</h1>", cart)
    flies = [FLIES[item] for item in cart]
    lines = "".join(f"<li>{fly.picture()}<div><h2>{fly.name}</h2><p>{fly.kind}</p></div>"
                    f"<b>{price(fly.cents)}</b></li>" for fly in flies)
    return page("Your cart", f"""<h1>Your cart</h1>
<div class="split"><ul class="lines">{lines}</ul>
<form class="box" method="post" action="/checkout">
  <input type="hidden" name="items" value="{", ".join(fly.name for fly in flies)}">
  <input type="hidden" name="total" value="{total(cart)}">
  <label>Deliver to <input name="address" autocomplete="off" required></label>
  <p class="sum">Total <b>{total(cart)}</b></p>
  <button>Place order</button>
  <p>A demonstration: nothing is charged or sent.</p>
</form></div>""", cart)


def thanks(amount: str, address: str) -> str:
    return page("Order placed", f"""
<div class="split">{FLIES["olive"].picture()}
<div class="box"><h1>Order placed</h1><p>{amount}, on its way to {escape(address)}.</p>
<a href="/">Back to the shop</a></div></div>""", [])
