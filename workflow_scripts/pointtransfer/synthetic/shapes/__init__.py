"""Generated shapes: their families, and the files of each real dataset's format."""

from pointtransfer.registry.catalogue import NOTICE_FILE as NOTICE_FILE
