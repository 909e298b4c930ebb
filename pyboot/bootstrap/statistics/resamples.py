from pyboot.bootstrap.statistics.calling import has_default_labels as has_default_labels
from pyboot.bootstrap.statistics.calling import rows_at as rows_at
