import os

# Parallel test processes each start BLAS threads, which then spin against one another.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
