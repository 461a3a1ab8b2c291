"""Every relative link in the manual leads to a file, and to a heading if it names one."""

import re
import sys
from pathlib import Path


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


broken = []
for page in [*Path().glob("*.md"), *Path("docs").rglob("*.md")]:
    for link in re.findall(r"\]\(([^):\s]+)\)", re.sub(r"`[^`]*`", "", prose(page))):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{page}: {link}")
sys.exit("\n".join(broken) or 0)
