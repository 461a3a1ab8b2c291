# For the tests that compile the manual's snippets.
. c-tests/support/script.bash

# snippets LANGUAGE PAGE: the page's blocks of that language.
snippets() { sed -n "/^\`\`\`$1\$/,/^\`\`\`\$/{/^\`\`\`/!p}" "$2"; }

# as_function LANGUAGE PAGE SIGNATURE: the blocks as one function, each inside the one before, whose names it may use.
as_function() {
    snippets "$1" "$2" | grep '^#include' || true
    awk -v start="\`\`\`$1" -v head="$3" '
        BEGIN { print head " {" }
        $0 == "```" { inside = 0 }
        inside { print /^#include/ ? "" : $0 }
        $0 == start { inside = 1; depth++; print "{\n#line " FNR + 1 " \"" FILENAME "\"" }
        END { while (depth-- >= 0) print "}" }' "$2"
}
