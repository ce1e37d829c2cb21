"""Recording what each effect changed on disk, and taking it back."""
