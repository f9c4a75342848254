from pointtransfer.data.job import run as run
