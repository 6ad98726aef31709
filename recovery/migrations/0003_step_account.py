from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("recovery", "0002_workflow_turned_back_by"),
    ]

    operations = [
        migrations.AddField(
            model_name="step",
            name="account",
            field=models.TextField(default=""),
        ),
    ]
