"""A laboratory's files: markers, forces, EMG and motions."""
