name: histpfn
