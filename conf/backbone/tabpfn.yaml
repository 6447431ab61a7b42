name: tabpfn
