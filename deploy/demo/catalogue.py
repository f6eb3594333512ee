"""What the shop sells: fishing flies, each drawn from three colours."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Fly:
    name: str
    kind: str
    cents: int
    body: str
    wing: str
    ground: str

    def picture(self) -> str:
        hackle = "".join(f"M{118 + i} 72l{i * 4 - 16} -25M{118 + i} 72l{i * 4 - 16} 27"
                         for i in range(9))
        return f"""
<svg viewBox="0 0 200 130" aria-hidden="true" style="background:{self.ground}" fill="none"
     stroke-linecap="round">
  <path d="M139 72H68c-26 0-26 34 0 34h16l-7-6" stroke="#39423f" stroke-width="2.5"/>
  <circle cx="143" cy="72" r="4" stroke="#39423f" stroke-width="2"/>
  <path d="M66 71 24 54M66 71 21 63M66 71 23 72" stroke="{self.body}" stroke-width="1.3"/>
  <path d="M117 70C96 54 92 30 99 15c18 10 27 32 18 55z" fill="{self.wing}"/>
  <path d="M120 70c-8-20-2-40 9-50 9 16 5 36-9 50z" fill="{self.wing}" opacity=".65"/>
  <path d="M62 72q34-11 72-5v10q-38 6-72-5z" fill="{self.body}"/>
  <path d="m77 69 2 6m8-8 3 10m8-11 3 12m7-12 3 12" stroke="{self.ground}" stroke-width="1.2"/>
  <path d="{hackle}" stroke="{self.body}" stroke-width=".9"/>
</svg>"""


FLIES = {
    "drake": Fly("Green Drake", "Mayfly dun, box of 12", 2400, "#5d7032", "#a9bd6a", "#eaf0d8"),
    "olive": Fly("Blue-Winged Olive", "Mayfly dun, box of 12", 2100, "#5f6238", "#7d9bb5",
                 "#e0eaf1"),
    "rusty": Fly("Rusty Spinner", "Mayfly spinner, box of 6", 1250, "#a44a26", "#e0b79c",
                 "#f9e8dc"),
    "caddis": Fly("Elk Hair Caddis", "Sedge, box of 12", 1900, "#7a5a2e", "#cfae6e", "#f5ecd6"),
    "coachman": Fly("Royal Coachman", "Attractor, box of 6", 1400, "#a32638", "#ffffff",
                    "#f1dadd"),
    "gnat": Fly("Black Gnat", "Midge, box of 12", 1650, "#22282b", "#9aa3a8", "#e7e9ea"),
    "sally": Fly("Yellow Sally", "Stonefly, box of 6", 1300, "#b8860b", "#efd873", "#fbf4d3"),
    "haze": Fly("Purple Haze", "Attractor, box of 12", 2200, "#5e3f8f", "#bba9d9", "#ece6f5"),
}


def price(cents: int) -> str:
    return f"${cents // 100}.{cents % 100:02}"


def total(cart: list[str]) -> str:
    return price(sum(FLIES[item].cents for item in cart))
