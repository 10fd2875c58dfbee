"""Joins pinned views in a loop until the file `stop` exists, and prints the snapshot count seen.

Each snapshot adds one film titled `Edition N`, so a join across two snapshots has unequal counts.
"""

import subprocess
from pathlib import Path

import duckdb

JOIN = """
SELECT count(*), count(b.item_id), count(i.item_id), max(i.title) FILTER (i.title LIKE 'Edition %'),
       (SELECT count(DISTINCT item_id) FROM neighbours WHERE rationale = 'provenance')
FROM items i FULL JOIN item_biases b USING (item_id)
"""

observed_titles = set()
while not Path("stop").exists():
    with duckdb.connect(config={"threads": 1}) as database:
        database.execute(subprocess.check_output(["guru", "views"], text=True))
        Path("started").touch()
        first_result, *later_results = (database.execute(JOIN).fetchall() for _ in range(3))
    [(joined_count, bias_count, item_count, latest_title, node_count)] = first_result
    assert joined_count == bias_count == item_count == node_count, first_result
    assert later_results == [first_result, first_result], (first_result, later_results)
    observed_titles.add(latest_title)
print(len(observed_titles))
