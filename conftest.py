"""Settings that must precede the first import of scipy and numba, for tests and doctests alike."""

import hashlib
import os
from pathlib import Path

ROOT = Path(__file__).parent

# Without it, one of scikit-learn's checks is skipped.
os.environ["SCIPY_ARRAY_API"] = "1"
os.environ.setdefault("MPLBACKEND", "Agg")

# numba's cache misses an edit to a kernel in another file, and ignores bounds checking.
sources = [path.read_bytes() for path in sorted((ROOT / "skrf_ts").rglob("*.py"))]
kernels = b"".join(source for source in sources if b"@kernel" in source or b"njit" in source)
key = hashlib.sha256(kernels).hexdigest()[:16] + os.environ.get("NUMBA_BOUNDSCHECK", "")
os.environ.setdefault("NUMBA_CACHE_DIR", str(ROOT / ".numba_cache" / key))
