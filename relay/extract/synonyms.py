"""English as people ask, against English as manuals are written. The lists are model-written."""

from functools import cache

from relay.extract.terms import terms

_FILLERS = """
about after again all also am any anything away back been before best both but could didn doesn don each
easiest easy else even ever every few find get give go got had has have here into isn just keep know let like
look m make many may might mine much must need no not now off once one only other our out over own please
possible quickest really same see several so some something still such t take tell than their them then there
these they thing those too try two up us use ve very want way we were whether while will without won would
"""

# Words on one line may stand for each other.
_GROUPS = """
folder directory
delete remove drop erase discard rid
undo revert restore reset rollback
cancel abort terminate kill stop
quit exit terminate
start launch begin
run execute invoke
wait sleep pause delay suspend
change modify alter edit update
create generate build construct
add append insert
show display print view
hide suppress silence
search lookup grep match
check verify validate test
compare difference diff
copy duplicate clone
move rename relocate
save store write persist
load import read
download fetch retrieve
upload send push
send transmit
combine merge join concatenate
split divide partition separate
convert turn transform cast parse
sort order
pick choose select choice
replace substitute
repeat loop iterate
retry reattempt
ignore skip exclude omit
allow permit grant enable
forbid deny block prevent disallow reject
disable deactivate
limit restrict maximum cap
largest biggest highest maximum max
smallest lowest minimum min
big large huge
small tiny
smaller shrink reduce compact
bigger grow increase
slow performance speed fast faster quick
error exception failure fail
bug defect
fix repair recover
broken corrupt damaged
lost missing
crash segfault
setting option parameter configuration config
argument parameter flag
program script application app
machine computer host
server remote host
address url
website site
picture image photo
email mail
password passphrase credential
login authenticate logon signin
permission privilege
user role account
secure encrypt
checksum hash digest
zip archive compress
backup dump
repo repository
db database
docs documentation
column field attribute
row record tuple
dict dictionary mapping
list array
text string
number integer numeric
empty blank
space whitespace
regex regexp
temp temporary
env environment
unique distinct duplicate
random shuffle
latest newest recent last
previous earlier prior
today current now
parallel concurrent simultaneous
remember cache
automatic auto
size length
count number
average mean
total sum
log logging
schedule periodic
monitor watch track
upgrade migrate
install setup
ran run
wrote write written
made make
broke break
"""


@cache
def fillers() -> frozenset[str]:
    """Terms that say little in a question, though a manual may use them seldom."""
    return frozenset(terms(_FILLERS))


@cache
def synonyms() -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for group in map(terms, _GROUPS.splitlines()):
        for term in group:
            found.setdefault(term, []).extend(other for other in group if other != term)
    return found
